from django.db import migrations, models

from picket.django.operations import Protect


def double(apps, _schema_editor):
    apps.get_model("orders", "Line").objects.update(quantity=models.F("quantity") * 2)


class Migration(migrations.Migration):
    dependencies = (("orders", "0002_protect"), ("sessions", "0001_initial"))
    operations = (
        migrations.RenameField("Draft", "store", "shop"),
        migrations.AlterField("Draft", "shop", models.TextField()),
        Protect("Draft", "stores/{shop}/{id}", record=True),
        Protect("Line", "stores/{draft_id->shop}/{draft_id}", record=True),
        migrations.RenameModel("Draft", "Order"),
        migrations.CreateModel("Note", [("id", models.BigAutoField(primary_key=True))]),
        migrations.RunSQL(
            "ALTER TABLE auth_group RENAME TO groups", "ALTER TABLE groups RENAME TO auth_group"
        ),
        migrations.RunSQL("DROP TABLE django_session; CREATE TABLE django_session (id int)", ""),
        migrations.RunPython(double, migrations.RunPython.noop),
    )
