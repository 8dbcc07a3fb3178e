"""Task files for tests."""

from ooc_stream.policy.catalogue import task_path


def written_anew(folder, task="toxic_comments"):
    """The path of a copy of the task that has the model write each text anew, with no word swap to fall back on."""
    (path := folder / "anew.toml").write_text("editable = false\n" + task_path(str(task)).read_text())
    return str(path)
