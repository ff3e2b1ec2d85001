"""Measuring, reporting and publishing."""

from dre import stages
from dre.reports.schema import Report
from dre.store.releases import Release
from dre.store.versions import Digests, Store
from tasks.guard import stage

run_test = stage("two-sample test")(stages.run_test)
check_copying = stage()(stages.check_copying)
measure = stage()(stages.measure)
score_copy = stage()(stages.score_copy)
report = stage()(stages.report)


@stage()
def publish(finished: Report, release: Release, digests: Digests) -> Report:
    return Store(release.store).publish(finished, release.dataset, release.name, digests)
