"""The deployments: of `imfcast serve`, of a team's work pool, and under systemd."""
