"""A scheduler of three commands, which keeps its drains and jobs as files and logs every change."""

import contextlib
import fcntl
import random
import threading
import time

LOCKED = "exec 9>>queue/log; flock 9;"
COMMANDS = {
    "drain": f'{LOCKED} test ! -e queue/down && echo "$RACKWAKE_REASON" >queue/drained/$RACKWAKE_HOST'
    " && echo drain $RACKWAKE_HOST >&9",
    "idle": "test ! -e queue/down || exit 127; test ! -e queue/jobs/$RACKWAKE_HOST",
    "resume": f"{LOCKED} test ! -e queue/down && rm -f queue/drained/$RACKWAKE_HOST && echo resume $RACKWAKE_HOST >&9",
}


class JobQueue:
    def __init__(self, site, **rollout):
        self.directory = site.directory / "queue"
        for name in ("drained", "jobs"):
            (self.directory / name).mkdir(parents=True)
        self.log = site.write("queue/log", "")
        self.spans = []  # (host, start, end) of each job that has ended
        self.running = {}
        site.edit(scheduler=COMMANDS, rollout={"poll": "200ms", **rollout})

    @property
    def drained(self):
        return {path.name for path in (self.directory / "drained").iterdir()}

    def reason(self, host):
        return (self.directory / "drained" / host).read_text().strip()

    def set_down(self, is_down):
        (self.directory / "down").touch() if is_down else (self.directory / "down").unlink()

    def start_job(self, host):
        """False if the host takes none."""
        with self.log.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if host in self.running or (self.directory / "drained" / host).exists():
                return False
            (self.directory / "jobs" / host).touch()
        self.running[host] = time.time()
        return True

    def end_job(self, host):
        self.spans.append((host, self.running.pop(host), time.time()))
        (self.directory / "jobs" / host).unlink()

    def forget(self):
        """Starts the log anew, with the drains that there are."""
        self.log.write_text("".join(f"drain {host}\n" for host in sorted(self.drained)))

    def replay(self):
        """The drained hosts after each change."""
        out = set()
        for verb, host in (line.split() for line in self.log.read_text().splitlines()):
            out = out | {host} if verb == "drain" else out - {host}
            yield out

    @property
    def most_out(self):
        return max(map(len, self.replay()), default=0)

    @property
    def order(self):
        """The hosts, by their first drain."""
        return list(dict.fromkeys(line.split()[1] for line in self.log.read_text().splitlines() if "drain " in line))

    def killed(self, machines):
        """The hosts whose BMC was sent a reset while a job ran."""
        spans = self.spans + [(host, start, time.time()) for host, start in self.running.items()]
        return {
            host
            for host, start, end in spans
            for write in machines[host]["writes"]
            if "ResetType" in (write["body"] or {}) and start < write["time"] < end
        }

    @contextlib.contextmanager
    def in_use(self, hosts, share, seconds, seed):
        """Keeps about this share of the hosts busy, with jobs of up to so many seconds."""
        dice, ends, stop = random.Random(seed), {}, threading.Event()

        def churn():
            while not stop.wait(0.05):
                for host in [host for host, end in ends.items() if end < time.time()]:
                    del ends[host]
                    self.end_job(host)
                for host in dice.sample(hosts, max(int(share * len(hosts)) - len(ends), 0)):
                    if self.start_job(host):
                        ends[host] = time.time() + dice.uniform(0.1, seconds)

        thread = threading.Thread(target=churn)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
