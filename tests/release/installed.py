"""`python -m tests.release.installed COMMAND` runs demo, serve and worker from an installation."""

import os
import subprocess
import sys
import tempfile

from tests.services import KafkaServer, RedisServer
from tests.services.pipeline import STREAM_DQ, Pipeline
from tests.web.support import serve_command


def main(command):
    STREAM_DQ[:] = [command]
    with tempfile.TemporaryDirectory() as folder, RedisServer() as redis, KafkaServer() as kafka:
        os.chdir(folder)
        os.environ.pop("PYTHONPATH", None)
        subprocess.run([command, "demo", "--records", "500", "--out", "demo"], check=True)
        with serve_command("--state", "demo/state.db") as client:
            for path in ("/", "/review", "/search", "/static/app.css", "/static/app.js"):
                assert client.send("GET", path).status == 200, path
            clusters = client.get("/api/status")["clusters"]
        with Pipeline("demo/spec.toml", kafka.brokers, redis.url) as pipeline:
            pipeline.run("topics", "create")
            # The installation may have newer libraries than these tests, so it must make the state.
            pipeline.start_worker().wait_until_ready()
            pipeline.run("load", "demo/records.csv")
            pipeline.settle()
            assert len(pipeline.table("golden")) == clusters > 0
            for report in ("investigate", "tune"):
                pipeline.run(report, "demo/records.csv", "--out", report)
    print(f"{command} ran demo, serve, worker, investigate and tune.")


if __name__ == "__main__":
    main(*sys.argv[1:])
