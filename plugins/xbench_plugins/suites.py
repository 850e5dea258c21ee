"""The built-in suites. A published version never changes: add a new one beside it."""

import xbench

CORE_1 = xbench.Suite(
    name="core",
    version=1,
    description="Six public data sets of tags, links, occupations and subjects, cold and warm, sized for two cores.",
    datasets={
        "bibtex": "80f35cfd8a52eb7859defa5cfc88a3dd",
        "delicious": "2af2d067700d478ec1bf963d279ccccc",
        "citeulike-tags": "bdddddca81e9fa84e8af8bbb02d20c0b",
        "wikispeedia-links": "ecef3ca0a74b53c83b417db719b9841e",
        "jobbert-esco": "2bc44ffe2fdca6b49a503570df446e2e",
        "tib-sid": "bf127616f766a921a43a651edb34459a",
    },
    reveal=(0, 40, 80),
    metrics=("P", "nDCG", "PSP", "PSnDCG", "R"),
    k=(1, 3, 5),
    seeds=(0,),
    threads=2,
    timeout=600,
    memory="8G",
)
