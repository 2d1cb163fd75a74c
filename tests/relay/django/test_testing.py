"""A project's own tests need no set-up, and touch nothing outside their test database."""

import pytest

from tests.support.marks import only_sqlite

SETTINGS = """
    OUTBOX = {"destinations": {
        name: {
            "type": "python",
            "call": f"shop.in_tests:{name}",
            "on_succeeded": f"shop.in_tests:{name}ed",
        }
        for name in ("mail", "text")
    }}
"""


@pytest.fixture
def project(project):
    project.configure(SETTINGS)
    project.configure(f"REAL_URL = {project.url!r}")
    return project


def test_djangos_runner_in_parallel(project, owner):
    assert "Ran 27 tests" in project.manage("test", "shop.in_tests", "--parallel", "2")
    # With only this class, Django makes no test database, and its settings name the real one.
    assert "Ran 2 tests" in project.manage("test", "shop.in_tests.WithoutDatabase")
    assert owner.box.get("charge", ("order", 1)) is None


@only_sqlite
def test_a_test_database_in_a_file(project):
    project.configure('DATABASES["default"]["TEST"] = {"NAME": BASE_DIR / "test.db"}')
    printed = project.manage(
        "test", "shop.in_tests", "--parallel", "2", "-k", "drained", "-k", "runs_once"
    )
    assert "Ran 4 tests" in printed
    assert not list(project.folder.glob("test*.db*"))


def test_pytest_django(project, owner):
    project.write(
        "test_shop.py",
        """
        import pytest
        from shop.in_tests import charge, notes, place

        @pytest.mark.parametrize("_", [
            pytest.param(n, marks=pytest.mark.django_db(transaction=n > 1)) for n in range(4)
        ])
        def test_drains(outbox_tester, _):
            outbox_tester.assert_not_enqueued()
            charge(1)
            place("a")
            outbox_tester.drain()
            assert notes() >= {"charged", "texted a"}

        def test_unmarked():
            with pytest.raises(RuntimeError, match="django_db"):
                charge(1)
        """,
    )
    project.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    plugins = ["-p", "pytest_django.plugin", "-p", "relay.pytest_plugin"]
    printed = project.python("-m", "pytest", *plugins, "-W", "error", "test_shop.py")
    assert "5 passed" in printed
    assert owner.box.get("charge", ("order", 1)) is None
