from contextlib import ExitStack

import pytest
from scripted import parroting

import lalia


@pytest.fixture
def parrot(bot):
    return parroting(bot)


@pytest.fixture
def serve(bot, parrot):
    """Start a server, and return its address."""
    with ExitStack() as running:

        def start(**options):
            server = running.enter_context(lalia.serve({"parrot": parrot, "greek": bot}, port=0, wait=False, **options))
            running.callback(parrot.generator.runtime.open.set)
            return server.url

        yield start
