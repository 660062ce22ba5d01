"""The measurements of docs/performance.md. Each runs in a home of its own."""

from tests.support.own_home import move_to_own_home

move_to_own_home()
