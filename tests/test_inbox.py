"""Which of an inbox's files are releases, and how they are named."""

import time
from datetime import UTC, datetime

import pytest

import dre
from dre.config import load_config
from dre.errors import ReleaseError
from dre.local import LocalExecutor
from dre.pipeline import run_pipeline
from dre.store.releases import Inbox


@pytest.fixture
def inbox(workspace):
    text = '[datasets.d]\nreal = "real.csv"\ninbox = "inbox"\nmetadata = "inbox/sdv.json"'
    (workspace.folder / "dre.toml").write_text(text)
    workspace.table("real.csv", 0, 20)
    workspace.table("inbox/good.csv", 1, 20)
    (workspace.folder / "inbox/sdv.json").write_text('{"columns": {}}')
    return Inbox(load_config(workspace.folder / "dre.toml"), "d")


def test_names_cannot_reach_outside_the_inbox(workspace, inbox):
    real = workspace.folder / "real.csv"
    for name in ("inbox/upload.csv.part", "inbox/.hidden.csv", "inbox/folder/copy.csv"):
        workspace.table(name, 1)
    (inbox.folder / "link.csv").symlink_to(real)
    (inbox.folder / "folder/link.csv").symlink_to(real)
    assert list(inbox.stamps()) == ["good.csv"]
    inside = str(inbox.folder)
    for name in ("../real.csv", str(real), "link.csv", "folder", "..", ".", "", "a\0b", f"{inside}/..", inside):
        with pytest.raises(dre.InputError, match="inbox"):
            inbox.release(inbox.name_of(name))
    assert workspace.run("notify", "d", "real.csv").returncode == 2


def test_a_path_into_the_inbox_names_its_file(inbox):
    for given in ("good.csv", "inbox/good.csv", str(inbox.folder / "good.csv"), f"{inbox.folder}/../inbox/good.csv"):
        assert inbox.name_of(given) == "good.csv"


def test_notes_are_no_releases_but_every_other_name_is(inbox):
    notes = ["README", "README.md", "Readme.txt", "LICENSE", "SHA256SUMS", "good.csv.sha256", "how.pdf", "Thumbs.db"]
    tables = ["march.txt", "april.dat", "may", "readme-survey.csv", "log.csv"]
    for name in notes + tables:
        (inbox.folder / name).write_text("a,b\n1,2\n")
    assert set(inbox.stamps()) == {"good.csv", *tables}


def test_a_missing_inbox_is_an_error_that_may_pass(inbox):
    inbox.folder.rename(inbox.folder.with_name("away"))
    for look in (inbox.stamps, lambda: inbox.release("good.csv")):
        with pytest.raises(dre.InputError, match=r"inbox of d .* cannot be read") as caught:
            look()
        assert not isinstance(caught.value, ReleaseError)


def test_a_folder_that_is_no_table_can_be_told_again(workspace, inbox):
    workspace.table("inbox/lake/.hoodie/commit", 1, 20)
    first = inbox.digests(inbox.release("lake"))
    assert inbox.digests(inbox.release("lake")) == first
    workspace.table("inbox/lake/part.csv", 1, 20)
    assert inbox.digests(inbox.release("lake")) != first


def test_an_older_file_that_is_moved_into_place_is_a_change(workspace, inbox):
    older, moment = workspace.table("older.csv", 2, 20), datetime.now(UTC)
    assert inbox.is_unchanged_since("good.csv", moment)
    time.sleep(0.02)  # A file's times are as coarse as the kernel's tick.
    older.replace(inbox.folder / "good.csv")
    assert not inbox.is_unchanged_since("good.csv", moment)


def test_a_table_that_is_swapped_after_it_was_hashed_refuses_no_release(workspace, inbox):
    release, real = inbox.release("good.csv"), workspace.folder / "real.csv"
    sources = {role: release.source(role) for role in release.tables}
    for change in (lambda: real.write_text("other,columns\n1,2\n"), real.unlink):
        change()
        with pytest.raises(dre.InputError, match=r"changed while|does not exist") as caught:
            run_pipeline(LocalExecutor(), sources, dre.Settings())
        assert not isinstance(caught.value, ReleaseError)
