"""How OpenLineage's runs and data sets are recognised among the stored nodes."""

NO_RUN = "definition"
"""The id of the activity that stands for a job's events without a run."""

DELETED = {"_deleted": True}
"""The value of a facet that was removed. It is a claim like any other, so the order of arrival does not matter."""


def is_openlineage(service: str, namespace: object) -> bool:
    """Whether an activity or step with this service and this `namespace` attribute came from OpenLineage."""
    return isinstance(namespace, str) and service.startswith(namespace.rstrip("/") + "/")
