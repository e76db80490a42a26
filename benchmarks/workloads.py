"""Messages as users really send them. The plainest kind is `tests.graphs.workload`."""

import random
from functools import partial

from tests.graphs import message

START = 1_767_225_600


def wrapped_jobs(count):
    """Two messages a job, as `provtrace run` sends them. They form chains of 200, and all read one table."""
    rng = random.Random(1)

    def file(path):
        uri, digest = f"file:///scratch/survey/{path}", rng.randbytes(32).hex()
        name, size = path.split("/")[-1], rng.randrange(10**9)
        return {
            "id": f"{uri}?sha256={digest}",
            "uri": uri,
            "name": name,
            "size": size,
            "checksum": f"sha256:{digest}",
        }

    table, made, programs = file("flat.fits"), None, [file(f"bin/{n}") for n in range(10)]
    for n in range(count):
        name, folder = f"reduce{n % 10}", f"night-{n // 200}"
        read = made if n % 200 else file(f"{folder}/first.fits")
        made = file(f"{folder}/frame-{n}.fits")
        attributes = {
            "command": [name, "--flat", table["name"], read["name"], made["name"]],
            "directory": f"/scratch/survey/{folder}",
            "host": f"cn{rng.randrange(300)}",
            "code": {"path": f"/opt/survey/{name}", "checksum": programs[n % 10]["checksum"]},
        }
        parameters = {"sigma": n // 200 % 7 / 2, "seed": rng.getrandbits(31)}
        begun = {"name": name, "startDate": START + 9 * n, "parameters": parameters, "attributes": attributes}
        ended = begun | {"endDate": START + 9 * n + 8, "attributes": attributes | {"exitCode": 0}}
        agent = {
            "type": "SoftwareAgent",
            "actedOnBehalfOf": {"id": f"observer{n // 200 % 25}", "type": "Person"},
        }
        send = partial(message, f"{name}.{name}-{rng.randbytes(8).hex()}", agent=agent, inputs=[read, table])
        yield send(activity=begun | {"status": "running"})
        yield send(activity=ended | {"status": "succeeded"}, outputs=[made])
