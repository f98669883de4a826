from django.contrib.auth.models import User
from django.test import TestCase, TransactionTestCase

import picket
import picket.django
from picket.django.testing import held, needs_fence

from .agent import propose, restock
from .models import Draft, Line


def quantities() -> list[int]:
    return list(Line.objects.order_by("id").values_list("quantity", flat=True))


class ShopTests(TestCase):
    fixtures = ("drafts",)

    def test_a_person_writes_during_a_hold(self) -> None:
        self.client.force_login(User.objects.create_user("buyer"))
        with held("stores"):
            id = self.client.post("/drafts/north").json()["id"]
        assert Draft.objects.get(id=id).author.username == "buyer"

    def test_the_agent_restocks_one_store_once(self) -> None:
        assert [restock("north"), restock("north")] == [1, 0]
        assert quantities() == [12, 2]


class FenceTests(TransactionTestCase):
    fixtures = ("drafts",)

    def test_the_agent_makes_a_draft_with_a_line(self) -> None:
        assert Draft.objects.get(id=propose("north", "rice")).lines.get().sku == "rice"

    def test_a_hold_stops_an_agent_in_mid_work(self) -> None:
        with self.assertRaisesMessage(picket.FencedError, "hold"):
            with picket.own("stores/north") as lease, picket.django.atomic(lease):
                Line.objects.filter(draft__store="north").update(quantity=0)
                with held("stores"):
                    Draft.objects.filter(store="north").delete()
        assert quantities() == [2, 2]

    @needs_fence
    def test_an_agent_stays_in_its_store(self) -> None:
        with picket.own("stores/north") as lease:
            with self.assertRaisesMessage(picket.FencedError, "out_of_scope"):
                with picket.django.atomic(lease):
                    Line.objects.update(quantity=0)
            with self.assertRaisesMessage(picket.FencedError, "out_of_scope"):
                with picket.django.atomic(lease):
                    User.objects.create_superuser("agent")
            with picket.django.atomic(lease, key="clear") as fresh:
                Draft.objects.filter(store="north").delete()
        assert (fresh, quantities()) == (True, [2])

    @needs_fence
    def test_work_with_a_key_is_applied_once(self) -> None:
        for quantity in (7, 8):
            with picket.own("stores/north") as lease, picket.django.atomic(lease, key="clear"):
                Line.objects.filter(draft__store="north").update(quantity=quantity)
        assert quantities() == [7, 2]
