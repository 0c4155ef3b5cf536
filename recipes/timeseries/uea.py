"""The 30 multivariate problems of the UEA archive."""

from dataclasses import replace
from typing import ClassVar

from sdcore.recipes.base import Split, class_names
from sdcore.schema import DatasetSource, DownloadInfo
from sdrecipes.timeseries._problems import SITE, Problem, problem_zip

_WHOLE = (
    DownloadInfo("https://zenodo.org/records/11206331/files/TSML%20MV%20Archive%202018.zip"),
    DownloadInfo(f"{SITE}aeon-toolkit/Archives/Multivariate2018_ts.zip"),
)


class UEA(Problem):
    NAME = "uea"
    CONFIGS = tuple(class_names(__file__, "uea.txt"))
    TESTED_ON = "real files"
    SPLITS: ClassVar = {"train": Split(), "test": Split()}
    SOURCE = DatasetSource(
        title="UEA multivariate time series classification archive (2018)",
        homepage=SITE,
        citation="Bagnall, Dau, Lines, Flynn, Large, Bostrom, Southam, Keogh. "
        "The UEA multivariate time series classification archive, 2018. arXiv:1811.00075, 2018.",
        access_note=f"If the site is down, get {_WHOLE[0].url} and pass it to --source.",
    )

    def _source(self) -> DatasetSource:
        return replace(self.SOURCE, assets=problem_zip(self.problem, *_WHOLE))
