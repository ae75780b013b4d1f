"""Stand-ins for the market-data services, on loopback, for the real clients to talk to."""
