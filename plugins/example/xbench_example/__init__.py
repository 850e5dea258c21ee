import xbench


@xbench.hookimpl
def xbench_learners() -> dict[str, str]:
    return {"centroids": "xbench_example.centroids:Centroids"}


@xbench.hookimpl
def xbench_metrics() -> dict[str, str]:
    return {"hit": "xbench_example.hit:Hit"}


@xbench.hookimpl
def xbench_datasets() -> dict[str, str]:
    return {"divisors": "xbench_example.divisors:Divisors"}
