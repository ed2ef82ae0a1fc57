"""/api/v1/about."""

import time

from harness import smolder
from serving import Server, cpu_profile


def test_it_describes_the_server_and_the_times_that_it_holds():
    with Server("--max-upload-size", "1KiB") as server:
        before = int(time.time())
        about = server.api("about")
        assert before <= about.pop("now") <= time.time()
        assert about.pop("version") == smolder("--version").stdout.split()[-1]
        assert about == {"mode": "serve", "keys": False, "role": None, "max_upload_size": 1024,
                         "has_source": False, "first_seen": None, "last_seen": None,
                         "default_types": {}, "timelines": []}
        for seconds, first, last in [(0, 0, 0), (1700000000.9, 0, 1700000000), (5, 0, 1700000000)]:
            server.upload(cpu_profile({"main": 1}), time=seconds)
            about = server.api("about")
            assert (about["first_seen"], about["last_seen"]) == (first, last)
        assert about["default_types"] == {}
        assert 'no parameter "query"' in server.get("/api/v1/about", query="{}", status=400).error


def test_it_names_the_role_of_the_key(tmp_path):
    (tmp_path / "keys").write_text("read reader-key\nadmin admin-key\n"
                                   "admin twice-key\nread twice-key\n")
    with Server("--keys-file", "keys") as server:
        for key, role in [("reader-key", "read"), ("admin-key", "admin"), ("twice-key", "admin")]:
            about = server.api("about", headers={"Authorization": f"Bearer {key}"})
            assert (about["keys"], about["role"]) == (True, role)
