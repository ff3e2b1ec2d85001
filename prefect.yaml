# Runs the pipeline from a Prefect work pool whose workers have dre installed:
#   prefect work-pool create dre --type process
#   prefect deploy --all
# See docs/operations.md.

name: dre
pull: []

deployments:
  - name: pool
    description: Evaluates one release, given by its paths or URLs.
    entrypoint: flows.evaluate.evaluate_release
    work_pool:
      name: dre
      job_variables:
        env:
          PYTHONSAFEPATH: "1"
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
          PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"
