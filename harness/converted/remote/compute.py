"""Where a submitted task's Python runs."""

from typing import Any

from harness.config.connections import Databricks
from harness.converted.bundle.documents import entries, mapping, pairs, scalar, texts

Settings = dict[str, Any]

# A cluster's instance profile, secrets and start-up scripts could write where no grant reaches.
_KEPT = ("spark_version", "node_type_id", "driver_node_type_id", "runtime_engine")
_SQL_SETTINGS = ("spark.sql.", "spark.databricks.delta.")
_OTHER_CATALOGS = ("spark.sql.catalog.", "spark.sql.hive.metastore.")  # these hold addresses and passwords
_SERVERLESS = "2"  # the oldest environment that is still offered


class Compute:
    def __init__(self, side: Databricks) -> None:
        self._side = side
        self.environments: list[Settings] = []

    def of(self, job: Settings, task: Settings, is_notebook: bool = False) -> Settings:
        """The configured cluster; else a new one of the job's own runtime; else serverless."""
        libraries = [{"pypi": one["pypi"]} for one in entries(task, "libraries") if "pypi" in one]
        if self._side.cluster_id:
            return {"existing_cluster_id": self._side.cluster_id, "libraries": libraries}
        key = scalar(task, "job_cluster_key")
        shared = (one for one in entries(job, "job_clusters") if one["job_cluster_key"] == key)
        cluster = mapping(next(shared, task), "new_cluster")
        if "node_type_id" in cluster:
            return {"new_cluster": _confined(cluster), "libraries": libraries}
        key = scalar(task, "environment_key")
        if is_notebook and not key:
            return {}
        declared = (one for one in entries(job, "environments") if one["environment_key"] == key)
        own = mapping(next(declared, {}), "spec")
        spec = {
            "environment_version": scalar(own, "environment_version") or scalar(own, "client") or _SERVERLESS,
            "dependencies": [one for one in texts(own, "dependencies") if not one.startswith((".", "/"))],
        }
        if (environment := {"environment_key": key or "default", "spec": spec}) not in self.environments:
            self.environments.append(environment)
        return {"environment_key": environment["environment_key"]}


def _confined(cluster: Settings) -> Settings:
    workers = scalar(cluster, "num_workers") or scalar(mapping(cluster, "autoscale"), "min_workers")
    settings = pairs(cluster, "spark_conf").items()
    return {
        **{key: cluster[key] for key in _KEPT if key in cluster},
        "num_workers": max(int(workers), 1) if workers.isdecimal() else 1,
        "spark_conf": {
            key: value
            for key, value in settings
            if key.startswith(_SQL_SETTINGS)
            and not key.startswith(_OTHER_CATALOGS)
            and "{{secrets/" not in value
        },
        "data_security_mode": "USER_ISOLATION",
    }
