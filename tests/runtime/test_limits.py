"""Memory limits and CPU quotas, on made-up control groups."""

import pytest

import elliptope as el
from elliptope.runtime import cgroups
from elliptope.runtime.threads import worker_count

UNLIMITED = 2**63 - 4096
MEMORY = {
    "a container, version 2": ("0::/", {"memory.max": 200_000_000}),
    "SLURM, version 2": (
        "0::/slurm/job_7/step_0/task_0",
        {"slurm/job_7/memory.max": 200_000_000, "slurm/job_7/step_0/task_0/memory.max": "max"},
    ),
    "a container, version 1": ("5:memory:/docker/1f\n0::/", {"memory/memory.limit_in_bytes": 200_000_000}),
    "SLURM, version 1": (
        "3:cpu,cpuacct:/\n5:memory:/slurm/job_7/step_0",
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/slurm/job_7/memory.limit_in_bytes": 500_000_000,
            "memory/slurm/job_7/memory.stat": "rss 5\ntotal_cache 150000000\ntotal_rss 290000000\ntotal_shmem 10000000",
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": UNLIMITED,
        },
    ),
    "partly used, with a file cache that can be dropped": (
        "0::/job",
        {"job/memory.max": 900_000_000, "job/memory.stat": "anon 600000000\nfile 250000000\nshmem 100000000"},
    ),
}
CORES = {
    "none": ("0::/", {"cpu.max": "max 100000"}, 64),
    "version 2": ("0::/pod/app", {"pod/cpu.max": "250000 100000", "pod/app/cpu.max": "800000 100000"}, 3),
    "half a core": ("0::/", {"cpu.max": "50000 100000"}, 1),
    "version 1": (
        "4:cpu,cpuacct:/job",
        {
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100_000,
            "cpu,cpuacct/job/cpu.cfs_quota_us": 200_000,
            "cpu,cpuacct/job/cpu.cfs_period_us": 50_000,
        },
        4,
    ),
    "no control groups": (None, {}, 64),
    "unreadable": ("nonsense", {"cpu.max": ""}, 64),
}


@pytest.fixture
def join(tmp_path, monkeypatch):
    def lay_out(membership, files):
        for name, text in (files | ({} if membership is None else {"membership": membership})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        cgroups.cpu_quota.cache_clear()

    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    yield lay_out
    cgroups.cpu_quota.cache_clear()


@pytest.mark.parametrize("case", MEMORY)
def test_a_request_beyond_the_groups_memory_is_refused(join, case):
    join(*MEMORY[case])
    with pytest.raises(el.InputError, match="240 MB of memory, and 200 MB is free"):
        el.LKJ(100).sample(3000)


@pytest.mark.parametrize("case", CORES)
def test_the_default_workers_keep_to_the_cpu_quota(join, case, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64), raising=False)
    *layout, cores = CORES[case]
    join(*layout)
    assert (worker_count(None), worker_count(100)) == (cores, 100)
