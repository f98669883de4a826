"""Fence the agents of a Django project, which needs Django 5.2 or later and psycopg 3.

    with picket.own("stores/north") as lease, picket.django.atomic(lease):
        Draft.objects.filter(store="north").update(title="Spring order")

`picket.django.operations` declares protections in migrations, and `picket.django.testing` runs a
project's tests with the fence or without it.
"""

from ._atomic import atomic, own_new

__all__ = ["atomic", "own_new"]
