"""A watched job prints and exits as an unwatched one does, and its record says what could not be seen."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.jobs import compile_c, sources, steps, write
from tests.servers import OLD_GLIBC, eventually
from tests.test_shipping import install_plain
from tests.test_wrapper import start_job

HEAD = "#define _GNU_SOURCE\n" + "".join(
    f"#include <{name}.h>\n"
    for name in ["errno", "fcntl", "pthread", "signal", "stdio", "stdlib", "sys/time", "sys/wait", "unistd"]
)
COPY = (
    'FILE *from = fopen("in", "r"), *to = fopen("out", "w"); fputc(getc(from), to); puts("copied"); return 3;'
)
PLAIN = f"{HEAD}int main() {{ {COPY} }}"
OLD = [f"--sysroot={OLD_GLIBC}", f"-B{OLD_GLIBC}/usr/lib64", f"-L{OLD_GLIBC}/usr/lib64"]
OLD += [
    f"-Wl,--dynamic-linker={OLD_GLIBC}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,{OLD_GLIBC}/lib64"
]
BUSY = 'for (int n = 0; n < 20000; n++) close(open(n % 2 ? "in" : "./in", 0));'  # after which the log is kept open
SEEN = {
    "errno": 'errno = 77; close(open("in", 0)); rename("in", "in"); printf("%d", errno); open("no", 0); perror("no");',
    "descriptor numbers": 'printf("%d %d", open("in", 0), open("in", 0));',
    "closing every descriptor": BUSY
    + """closefrom(3); int own = creat("out", 0644);
        for (int n = 4; n < 1000; n++) dup2(own, n);
        open("in", 0); printf("%ld", lseek(own, 0, SEEK_END));""",
    "no descriptor to spare": BUSY
    + 'int n = 0; while (open("in", 0) > 0) n++; closefrom(3); printf("%d", n > 900);',
    "vfork": 'if (!vfork()) closefrom(3), open("in", 0), execlp("echo", "echo", "child", NULL); wait(0);',
    "signal handlers": """void handle(int _) { close(open("in", 0)); }
        sigaltstack(&(stack_t){malloc(16384), 0, 16384}, 0);
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK | SA_RESTART}, 0);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, 0);
        for (int n = 0; n < 3000; n++) fclose(fopen("in", "r"));
        signal(SIGALRM, SIG_IGN);""",
    "threads that fork": """void *work(void *_) {
            for (int n = 0; n < 30; n++) fork() ? wait(0) : (open("in", 0), _exit(0), 0);
        }
        pthread_t threads[4];
        for (int n = 0; n < 4; n++) pthread_create(threads + n, 0, work, 0);
        for (int n = 0; n < 4; n++) pthread_join(threads[n], 0);""",
}
BUILDS = {
    "AddressSanitizer": (["-fsanitize=address"], "gcc", True),
    "an older glibc": (OLD, "gcc", True),
    "static": (["-static"], "gcc", False),
    "32 bits": (["-m32"], "gcc", False),
    "musl": ([], "musl-gcc", False),
}


@pytest.fixture(autouse=True)
def _input(tmp_path):
    write(tmp_path, **{"in": "x"})


def both_ways(provtrace, command, before=""):
    """Run it bare and wrapped, and return the recorded step."""

    def outcome(prefix):
        script = f"rm -f out; {before}\n{prefix} {command}"
        done = subprocess.run(
            ["bash", "-c", script], capture_output=True, cwd=provtrace.folder, env=provtrace.environment
        )
        return done.returncode, done.stdout, done.stderr

    bare = outcome("")
    assert bare[1], bare
    assert outcome("provtrace run --") == bare
    return steps(provtrace)[-1]


@pytest.mark.servers
@pytest.mark.parametrize("trap", SEEN)
def test_what_a_program_may_do(provtrace, tmp_path, trap):
    compile_c(tmp_path, "job", f"{HEAD}int main() {{ {SEEN[trap]} {COPY} }}")
    step = both_ways(provtrace, "./job", "ulimit -n 1024")
    assert (step.read, step.made, step.attributes["watched"]) == (["in"], ["out"], True)


@pytest.mark.servers
@pytest.mark.parametrize("build", BUILDS)
def test_how_a_program_may_be_built(provtrace, tmp_path, build):
    flags, compiler, is_seen = BUILDS[build]
    compile_c(tmp_path, "job", PLAIN, *flags, compiler=compiler)
    provtrace.environment["PATH"] += f":{tmp_path}"
    for command in ("./job in out", "env ASAN_OPTIONS=detect_leaks=0 job in out"):
        step = both_ways(provtrace, command)
        assert step[:3] == (["in"], ["job"], ["out"])  # if unseen, by its arguments
        assert step.attributes.get("notWatched") == (None if is_seen else ["job ran unseen"])


@pytest.mark.servers
def test_another_preload(provtrace, tmp_path):
    other = """#define _GNU_SOURCE
        #include <dlfcn.h>
        void *fopen(char *name, char *mode) {
            puts(name);
            return ((void *(*)())dlsym(RTLD_NEXT, "fopen"))(name, mode);
        }"""
    compile_c(tmp_path, "other.so", other, "-shared", "-fPIC")
    compile_c(tmp_path, "job", PLAIN)
    step = both_ways(provtrace, f"sh -c 'LD_PRELOAD={tmp_path}/other.so:$LD_PRELOAD ./job'")
    assert (step.read, step.made) == (["in"], ["out"])
    compile_c(tmp_path, "quiet.so", "int geteuid() { return 12345; }", "-shared")
    step = both_ways(provtrace, "sh -c 'id -u; cat in'", f"export LD_PRELOAD={tmp_path}/quiet.so")
    assert (step.read, step.attributes["watched"]) == (["in"], True)


@pytest.mark.servers
@pytest.mark.usefixtures("slurm")  # which needs root, as these do
def test_setuid_programs_and_containers_without_the_library(provtrace, tmp_path):
    shutil.chown(shutil.copy("/usr/bin/id", tmp_path), "nobody")
    (tmp_path / "id").chmod(0o4755)
    assert both_ways(provtrace, "./id -u").attributes["notWatched"] == ["id ran unseen"]
    container = (
        "mkdir -p r/usr; cp -d /bin /lib /lib64 r; mount --bind /usr r/usr; /usr/sbin/chroot r echo inside"
    )
    step = both_ways(provtrace, f"unshare --mount sh -ec '{container}'")
    assert step.attributes["notWatched"] == ["part of its log could not be written"]
    step = both_ways(provtrace, "setpriv --reuid=65534 id -u")
    assert step.attributes["watched"] is False


@pytest.mark.parametrize(
    ("command", "doubt"),
    [
        ("env -i /bin/cat in", "cat ran unseen"),
        (f"{sys.executable} -c 'import os; os.environ.clear(); os.system(\"cat in\")'", "sh ran unseen"),
        ("sh -c 'echo 1; ulimit -f 0; cat in'", "part of its log could not be written"),
        ("sh -c 'echo 1; sleep 20 >/dev/null 2>&1 &'", "a process that it started was still running"),
    ],
    ids=["cleared environment", "cleared for system", "limit on file size", "left running"],
)
def test_what_is_not_seen_is_said(provtrace, command, doubt):
    assert both_ways(provtrace, command).attributes["notWatched"] == [doubt]


@pytest.mark.usefixtures("slurm")  # which needs root, as this does
def test_other_hosts_are_watched_if_they_see_the_spool(provtrace):
    node = "unshare --uts --mount sh -ec"
    provtrace.shell(f"""provtrace run -- {node} 'cp in between; hostname other; rev between >out; rm between'
        provtrace run -- {node} 'mount -t tmpfs tmpfs home/spool; hostname far; rev in >lost'""")
    near, far = steps(provtrace)
    assert (near.read, near.made) == (["in"], ["out"])
    assert (far.read, far.attributes["watched"]) == (["in"], False)  # by its arguments


@pytest.mark.usefixtures("slurm")  # which needs root, as this does
def test_a_spool_that_fills_up(provtrace, tmp_path):
    provtrace.environment["TMPDIR"] = str(tmp_path)
    job = "cat /dev/zero >small/filler 2>&-; for n in $(seq 40); do cat in; done; rm small/filler; exit 3"
    script = f"""mkdir small; mount -t tmpfs -o size=200k tmpfs small
        PROVTRACE_SPOOL=small/spool provtrace run -- sh -c '{job}' || echo " $?"; cp -r small/spool kept"""
    assert provtrace.run(["unshare", "--mount", "bash", "-c", script]).stdout == f"{40 * 'x'} 3\n"
    provtrace.set(spool=tmp_path / "kept")
    assert steps(provtrace)[0].attributes["notWatched"] == ["part of its log could not be written"]


def test_a_call_that_is_not_watched_keeps_its_declared_redirections_and_marks_its_caller(provtrace):
    provtrace.shell("provtrace run -- sh -c 'provtrace run --no-watch -i in -o out -- sort <in >out'")
    caller, call = steps(provtrace)
    assert caller.attributes["notWatched"] == ["sort ran unseen"]
    assert call.attributes.keys() >= {"stdin", "stdout"}


def test_a_job_outlives_its_wrapper_and_flush_finishes_the_step(provtrace, tmp_path):
    job = start_job(provtrace, "sh", "-c", "cp in early; echo ready; read go; cp in late; echo done")
    os.kill(job.pid, signal.SIGKILL)
    (stillborn := tmp_path / "home/spool/watching/1-1-a").mkdir()
    os.utime(stillborn, (0, 0))
    assert "finished" not in provtrace("flush").stdout
    assert "The files of 1 step" in provtrace("downstream", "in", status=1).stderr
    assert job.communicate("go\n")[0] == "done\n"
    eventually(lambda: "1 killed step finished" in provtrace("flush").stdout)
    (step,) = steps(provtrace)
    assert (step.read, step.made, step.status, step.attributes["watched"]) == (
        ["in"],
        ["early", "late"],
        "failed",
        False,
    )
    assert not list(tmp_path.glob("home/spool/watching/*"))


def test_killed_runs_keep_their_place_in_a_checkpoints_history(provtrace, tmp_path):
    write(
        tmp_path, a="1", b="2", c="3", job__sh="cat state $1 >next; mv next state; echo ready; exec sleep $2"
    )
    for input in "ab":
        job = start_job(provtrace, "sh", "job.sh", input, "99")
        os.killpg(job.pid, signal.SIGKILL)
        job.communicate()
    provtrace("run", "sh", "job.sh", "c", "0")
    assert "2 killed steps finished" in provtrace("flush").stdout
    assert sources(provtrace, "state") == ["a", "b", "c", "job.sh"]
    assert [step.made for step in steps(provtrace)] == [["state"]] * 3


def test_an_install_without_a_compiler_records_what_the_command_shows(provtrace):
    provtrace.environment["CC"] = "no-such-compiler"
    provtrace.environment.pop("PYTHONPATH", None)
    install_plain(provtrace, "folder")
    provtrace.shell("provtrace run -- sort in >out")
    (step,) = steps(provtrace)
    assert (step.read, step.made) == (["in"], ["out"])
    assert step.attributes["notWatched"] == ["provtrace was installed without a C compiler"]
