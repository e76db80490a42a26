"""A single-node Slurm with accounting, and Open MPI, in namespaces of their own that have only loopback."""

import os
import shutil
import socket
import subprocess

from tests.servers import eventually

_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_PROGRAMS = "slurmctld", "slurmd", "slurmdbd", "sbatch", "munged", "mariadbd", "mpirun", "mpicc", "ip"
_UNFINISHED = {"PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "REQUEUED", "SUSPENDED"}

# The first process of the namespaces. When its input closes it ends, and the kernel ends all the others.
_START = """
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Slurm resolves no name while 127.0.0.1 is the only address
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mkdir /run/munge /run/mysqld /run/database /run/slurmctld /run/slurmd
mungekey --keyfile /run/munge/key
munged --force --key-file /run/munge/key --seed-file /run/munge/seed --log-file "$PWD/munged.log"
mariadbd --no-defaults --user=root --datadir=/run/database --bind-address=127.0.0.1 --skip-grant-tables \
    --innodb-log-file-size=8M &
until mariadb-admin --no-defaults --silent ping; do kill -0 $!; sleep 0.1; done
slurmdbd -D &
until [ -n "$(ss --no-header --listening --tcp sport 6819)" ]; do kill -0 $!; sleep 0.1; done
slurmctld -D &
until [ -n "$(ss --no-header --listening --tcp sport 6817)" ]; do kill -0 $!; sleep 0.1; done
slurmd -D &
touch started
cat
exit
"""
_ACCOUNTING = """
DbdHost=localhost
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""
_CLUSTER = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurmctld
SlurmdSpoolDir=/run/slurmd
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
KillWait={kill_wait}
MinJobAge=86400
# A requeued job waits until its credential has expired, and this is the least that Slurm allows.
AuthInfo=cred_expire=5
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=16
PartitionName=all Nodes=ALL Default=YES
"""
_OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


class Slurm:
    KILL_WAIT = 3
    """The seconds between a cancelled job's SIGTERM and its SIGKILL."""

    def __init__(self, folder):
        self.folder = folder
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(_CLUSTER.format(host=host, kill_wait=self.KILL_WAIT))
        (folder / "slurmdbd.conf").write_text(_ACCOUNTING)
        (folder / "slurmdbd.conf").chmod(0o600)
        self._variables = {"SLURM_CONF": str(folder / "slurm.conf")} | _OPEN_MPI
        self._environment = {"PATH": _PATH} | self._variables

    @staticmethod
    def installed():
        return os.geteuid() == 0 and all(shutil.which(name, path=_PATH) for name in _PROGRAMS)

    def __enter__(self):
        unshare = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
        log = self.folder / "output.log"
        with log.open("w") as output:
            self._first = subprocess.Popen(
                [*unshare, "sh", "-ec", _START],
                cwd=self.folder,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )

        def is_ready():
            assert self._first.poll() is None
            return (self.folder / "started").exists() and self._ask("sinfo", "--format=%t") == ["idle"]

        try:
            eventually(is_ready)
        except BaseException as error:
            self.__exit__()
            error.add_note(log.read_text())
            raise
        return self

    def __exit__(self, *_):
        self._first.stdin.close()
        try:
            self._first.wait(10)
        except subprocess.TimeoutExpired:  # it is stuck in starting
            self._first.kill()
            self._first.wait()

    def enter(self, program):
        """Its later commands run beside the jobs, and see their process ids. Its services stay outside."""
        program.environment |= self._variables
        program.launcher = self._launcher

    def wait(self, job):
        """Until it has left the queue and is accounted for. Returns its state, or that of each task of an array."""
        job = str(job).strip()

        def final_states():
            known = self._ask("squeue", f"--jobs={job}", "--states=all", "--format=%T")
            if not _UNFINISHED.isdisjoint(known):
                return None
            states = "sacct", f"--jobs={job}", "--parsable2", "--format=State"
            if not _UNFINISHED.isdisjoint(self._ask(*states)):  # its steps count too
                return None
            accounted = [word for word in self._ask(*states, "--allocations") if word.isupper()]  # no "by 0"
            return sorted(accounted) == sorted(known) and accounted

        return eventually(final_states, 300)

    def _launcher(self, folder):
        spaces = {"net": "net", "mount": "mnt", "pid": "pid_for_children"}
        flags = (f"--{flag}=/proc/{self._first.pid}/ns/{name}" for flag, name in spaces.items())
        return ["nsenter", *flags, f"--wdns={folder}"]

    def _ask(self, *command):
        """The words of its answer."""
        command = [*self._launcher(self.folder), *command, "--noheader"]
        return subprocess.check_output(command, env=self._environment, text=True, timeout=60).split()
