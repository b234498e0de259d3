def kinds(project, *arguments):
    return {item["kind"] for item in project.run("cache", *arguments, "--json").json["items"]}


def test_listing_and_clearing(project):
    assert kinds(project) == set()
    project.run("apply")
    assert "lib v1" in project.run("cache").out
    assert kinds(project, "list") == {"repositories", "revisions"}
    assert kinds(project, "clear", "revisions") == {"revisions"}
    assert kinds(project) == {"repositories"}
    project.run("cache", "clear", "everything", code=64)
    project.run("cache", "clear")
    assert kinds(project) == set()
    project.run("revert", "pi", "--offline")
