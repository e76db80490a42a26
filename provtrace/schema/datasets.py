"""How OpenLineage's runs and data sets are recognised among the stored nodes."""

NO_RUN = "definition"
"""The id of the activity that stands for a job's events without a run."""


def is_openlineage(service: str, namespace: object) -> bool:
    """Whether an activity or step with this service and this `namespace` attribute came from OpenLineage."""
    return isinstance(namespace, str) and service.startswith(namespace.rstrip("/") + "/")
