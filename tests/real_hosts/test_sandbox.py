"""What one test leaves in its sandbox cannot reach another."""

from contextlib import closing

from tests.support.sandbox import Sandbox


def test_each_sandbox_has_its_own_shared_memory():
    with closing(Sandbox()) as one, closing(Sandbox()) as other:
        one.run("touch", "/dev/shm/left")
        assert one.run("ls", "/dev/shm").stdout == "left\n"
        assert other.run("ls", "/dev/shm").stdout == ""
