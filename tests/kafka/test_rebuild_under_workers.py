import json

from tests.faults.rig import Rig

STRICTER = "\n[match]\nmatch_cutoff = 30\n"


def test_workers_are_fenced_and_go_on_with_the_new_spec(tmp_path, name, brokers, redis_url):
    with Rig(tmp_path, name, brokers, redis_url, seed=2) as rig:
        for _ in range(20):
            rig.load.burst()
        rig.add_worker()
        rig.heal()
        fenced, new_spec = rig.workers.pop(), tmp_path / "new.toml"
        new_spec.write_text(rig.spec.read_text() + STRICTER)
        rig.load.steward = None
        try:
            rebuild = rig.start("rebuild", "--spec", new_spec, "--state", redis_url, "--json")
            rig.wait(lambda: not fenced.process.is_alive(), "the worker to be fenced")
            assert (rebuild.wait(), fenced.wait()) == (0, 1), rebuild.log
        finally:
            fenced.kill()
        assert "rebuilt" in fenced.log.splitlines()[-1] and "Traceback" not in fenced.log
        assert json.loads(rebuild.log)["splits"]
        stale = rig.start("worker", *rig.topic_options, "--state", redis_url)
        assert stale.wait() == 1 and "another spec" in stale.log

        rig.spec.write_text(new_spec.read_text())
        rig.reopen()
        rig.add_worker()
        rig.heal()
        rig.settle()

        assert +rig.judge(each_commit=False).counts == {}
