"""Commits in a project's upstream."""

from support.project import git, write


def commit(repository, subject, files, tag=None):
    write(repository, files)
    git(repository, "add", "-Af")
    git(repository, "commit", "-qm", subject, "--allow-empty")
    if tag:
        git(repository, "tag", tag)
    return git(repository, "rev-parse", "HEAD").strip()
