from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

import picket

from ...agent import restock


class Command(BaseCommand):
    help = "Runs the agent for one store."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("store")

    def handle(self, *, store: str, **options: Any) -> str:
        try:
            return f"Lines restocked in {store}: {restock(store)}"
        except picket.PicketError as error:
            raise CommandError(error) from error
