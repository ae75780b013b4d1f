# The evening's run on a team's work pool. On the workers, install imfcast and run `imfcast init` in a workspace
# on a persistent disk: it will hold the track record. Then, wherever imfcast is installed:
#
#   IMFCAST_HOME=/srv/imfcast prefect deploy --prefect-file prefect.yaml --all
#
# The workers take MLFLOW_TRACKING_URI and IMFCAST_NOTIFY from their own environment. For the Tushare token, make
# a Secret block and name it as daily.token_block in the config. Do not refer to the block in this file: Prefect
# would store its value in the deployment, in clear.
name: imfcast

# imfcast is installed on the workers, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  # On a shared server, put the config's `project` in front: myproject-daily. For the morning forecast, add
  # a copy with `morning: true` among its parameters and the cron of daily.morning_schedule.
  - name: daily
    entrypoint: imfcast.deployments.worker.daily_on_worker
    parameters:
      workspace: "{{ $IMFCAST_HOME }}"
    schedules:
      # Keep it the same as daily.schedule in the config, from which the tries for a late bar are counted.
      - cron: 30 19 * * 1-5
        timezone: Asia/Shanghai
    work_pool:
      name: imfcast
      job_variables:
        env:
          DO_NOT_TRACK: "1"
