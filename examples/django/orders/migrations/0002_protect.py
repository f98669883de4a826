from django.db import migrations

from picket.django.operations import Protect, ProtectRest


class Migration(migrations.Migration):
    dependencies = (("orders", "0001_initial"),)
    operations = (
        Protect("Draft", "stores/{store}/{id}", record=True),
        Protect("Line", "stores/{draft_id->store}/{draft_id}", record=True),
        ProtectRest("app"),
    )
