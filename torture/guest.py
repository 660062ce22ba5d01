"""A Debian machine under qemu: building its disk, switching it on and off, and giving it commands.

It has no network card. It takes commands on one serial port, and reports on another.
"""

import base64
import json
import os
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

PROJECT = Path(__file__).parents[1]
TOOLS = Path(os.environ.get("MCP_CRON_TEST_TOOLS", PROJECT / ".tools"))
TREE = TOOLS / "machine" / "debian"
INSTALL = "cd ~/mcp-cron && uv tool install --reinstall '.[notify]'"
PATIENCE_SECONDS = 900  # qemu emulates the processor, perhaps on a busy host

PACKAGES = "linux-image-amd64 systemd-sysv udev dbus-user-session libpam-systemd polkitd python3"
PACKAGES += " git sudo procps"
SMALL_INITRD = """\
mkdir -p "$1/etc/initramfs-tools/conf.d" && cd "$1/etc/initramfs-tools"
echo MODULES=list > conf.d/small
printf '%s\\n' virtio_pci virtio_blk ext4 crc32c_generic > modules
"""
KERNEL_FLAGS = "root=/dev/vda rw console=ttyS0 quiet noresume fsck.mode=skip"
KERNEL_FLAGS += " mitigations=off rodata=off cryptomgr.notests i8042.noaux"  # for a quicker start
NOT_NEEDED = [
    *("getty.target", "serial-getty@.service", "timers.target", "systemd-udev-trigger.service"),
    *("systemd-udevd.service", "systemd-udevd-control.socket", "systemd-udevd-kernel.socket"),
    *("e2scrub_reap.service", "systemd-random-seed.service", "modprobe@.service"),
]
FILES = {
    "etc/hostname": "guest\n",
    "etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    "usr/local/bin/take-commands": """\
exec <>/dev/ttyS1 >&0
stty raw -echo
echo ready
while read -r line; do
    echo "$line" | base64 -d >/run/command
    sh /run/command </dev/null >/run/output 2>/run/errors
    echo "$?,$(base64 -w0 /run/output),$(base64 -w0 /run/errors)"
done
""",
    "etc/systemd/system/commands.service": """\
[Unit]
After=systemd-logind.service systemd-user-sessions.service
[Service]
ExecStart=/bin/sh /usr/local/bin/take-commands
OOMPolicy=continue
[Install]
WantedBy=multi-user.target
""",
}


def build_disk(disk, commits):
    """Make a disk on which each user has installed a commit. Debian and downloads are kept."""
    if not TREE.exists():
        _install_debian()
    for name, text in FILES.items():
        (TREE / name).write_text(text)
    _run("systemctl", "--quiet", f"--root={TREE}", "enable", "commands.service")
    _run("systemctl", "--quiet", f"--root={TREE}", "mask", *NOT_NEEDED)
    shutil.copy(Path(sys.executable).with_name("uv"), TREE / "usr/local/bin")
    # uv must reach the registry as it does outside.
    shutil.copy(ssl.get_default_verify_paths().cafile, TREE / "etc/host-certificates.pem")
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", TREE / "etc")
    _unpack("HEAD", "opt/this-version")
    for user, commit in commits.items():
        _install_for(user, commit)
    _run("mkfs.ext4", "-q", "-E", "lazy_itable_init=0", "-d", TREE, disk, "3G")


def _install_debian():
    TREE.parent.mkdir(parents=True, exist_ok=True)
    partial = TREE.with_suffix(".part")
    shutil.rmtree(partial, ignore_errors=True)
    apt = Path("/etc/apt")
    sources = [*apt.glob("sources.list"), *apt.glob("sources.list.d/debian.sources")]
    options = [f"--include={PACKAGES}", f"--essential-hook={SMALL_INITRD}"]
    options += ["--variant=apt", "--dpkgopt=force-unsafe-io", "--dpkgopt=force-confold"]
    _run("mmdebstrap", *options, "bookworm", partial, *sources)
    partial.rename(TREE)


def _unpack(commit, folder):
    shutil.rmtree(TREE / folder, ignore_errors=True)
    (TREE / folder).mkdir()
    archive = _run("git", "-C", PROJECT, "archive", commit, stdout=subprocess.PIPE).stdout
    _run("tar", "-x", "--exclude=tests", "-C", TREE / folder, input=archive)


def _install_for(user, commit):
    if not (TREE / "home" / user).exists():
        _in_tree(f"useradd --create-home --shell /bin/sh {user}")
    _unpack(commit, f"home/{user}/mcp-cron")
    _in_tree(f"chown -R {user}: /home/{user}/mcp-cron")
    # uv links files from its cache, so bytecode that is there outlasts a reinstall.
    compile_all = "python3 -m compileall -qq ~/.cache/uv/archive-v0/ || true"
    settings = "".join(
        f"export {name}={shlex.quote(value)}\n"
        for name, value in os.environ.items()
        if "INDEX" in name and name.startswith("UV_")
    )
    script = f"""{settings}export SSL_CERT_FILE=/etc/host-certificates.pem
        set -e; {INSTALL} --quiet; {compile_all}; {INSTALL} --quiet
        python3 -m compileall -qq ~/.local/share/uv/tools/*/lib/*/site-packages/mcp_cron"""
    _in_tree(f"runuser -l {user}", input=script.encode())


def _in_tree(command, **options):
    script = f'mount -t proc proc "$0/proc" && exec chroot "$0" {command}'
    _run("unshare", "--mount", "--pid", "--fork", "sh", "-c", script, TREE, **options)


def _run(*words, **options):
    return subprocess.run(words, check=True, **options)


class Guest:
    """The machine. What it has not flushed to its disk is lost when the power is cut."""

    def __init__(self, disk):
        self._disk = disk
        self._work = disk.parent
        self._processes = []

    def switch_on(self):
        work = self._work
        for name in ("disk.socket", "disk.pid", "commands", "monitor"):
            (work / name).unlink(missing_ok=True)
        self._start(
            f"nbdkit --foreground --unix {work}/disk.socket --pidfile {work}/disk.pid"
            f" --filter=cache file {self._disk} cache=writeback"
        )
        self.wait_until((work / "disk.pid").exists, "the disk is served")
        # An emulated clock that counts instructions keeps a busy host from causing timeouts.
        processor = "-accel tcg -icount shift=0 -smp 1"
        with socket.create_server(str(work / "commands"), family=socket.AF_UNIX) as listener:
            self._start(
                f"qemu-system-x86_64 {processor} -m 512 -nodefaults -display none -no-reboot"
                f" -kernel {TREE}/vmlinuz -initrd {TREE}/initrd.img -append '{KERNEL_FLAGS}'"
                f" -drive file=nbd:unix:{work}/disk.socket,format=raw,if=virtio"
                f" -serial file:{work}/console -serial unix:{work}/commands"
                f" -serial file:{work}/reports -qmp unix:{work}/monitor,server,nowait"
            )
            listener.settimeout(PATIENCE_SECONDS)
            connection, _ = listener.accept()
        with connection:
            connection.settimeout(PATIENCE_SECONDS)
            self._port = connection.makefile("rwb")
        if b"ready" not in self._port.readline():
            raise RuntimeError("The machine did not start.")

    def _start(self, command):
        self._processes.append(subprocess.Popen(shlex.split(command)))

    def cut_power(self):
        """Kill the machine, and then its disk, which takes the disk's cache with it."""
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.wait()

    def reboot(self):
        self._send("systemctl reboot")
        self._processes[-1].wait(PATIENCE_SECONDS)
        self.cut_power()
        self.switch_on()

    def suspend(self, seconds):
        # The serial port loses what is sent to it before it has woken.
        count = "$(cat /sys/power/suspend_stats/success)"
        self._send(f"n={count}; systemctl suspend; while [ $n = {count} ]; do sleep 1; done")
        self.wait_until(lambda: self._monitor("query-status")["status"] == "suspended", "it sleeps")
        time.sleep(seconds)
        self._monitor("system_wakeup")
        self._port.readline()

    def _monitor(self, command):
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self._work / "monitor"))
            for name in ("qmp_capabilities", command):
                monitor.sendall(json.dumps({"execute": name}).encode())
            messages = map(json.loads, monitor.makefile())
            answers = (message["return"] for message in messages if "return" in message)
            next(answers)
            return next(answers)

    def _send(self, script):
        self._port.write(base64.b64encode(script.encode()) + b"\n")
        self._port.flush()

    def run(self, script, check=True):
        """Run a shell script as root, in no session."""
        self._send(script)
        status, *streams = self._port.readline().split(b",")
        output, errors = (base64.b64decode(it).decode(errors="replace") for it in streams)
        done = subprocess.CompletedProcess(script, int(status), output, errors)
        assert not (check and done.returncode), done
        return done

    def reports(self):
        """The whole lines that it has written to /dev/ttyS2 since it was switched on."""
        return (self._work / "reports").read_text().split("\n")[:-1]

    def wait_until(self, is_true, what, pause=0.2):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_true():
            assert time.monotonic() < deadline, f"Waited in vain until {what}."
            time.sleep(pause)
