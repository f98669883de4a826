from django.db.models import F

import picket
import picket.django

from .models import Draft, Line


def restock(store: str) -> int:
    """Order ten more of everything that a store is short of."""
    with picket.own(f"stores/{store}") as lease, picket.django.atomic(lease):
        short = Line.objects.filter(draft__store=store, quantity__lt=5)
        count: int = short.update(quantity=F("quantity") + 10)
    return count


def propose(store: str, sku: str) -> int:
    """Make a new draft, owning only that one."""
    with picket.django.own_new(Draft, under=f"stores/{store}") as (id, lease):
        with picket.django.atomic(lease):
            Draft.objects.create(id=id, store=store).lines.create(sku=sku, quantity=1)
    return id
