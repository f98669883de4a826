from django.conf import settings
from django.db import models


class Draft(models.Model):
    store = models.SlugField()
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)

    class Meta:
        # With this, a draft cannot move to another store while an agent writes one of its lines.
        constraints = (models.UniqueConstraint(fields=["id", "store"], name="draft_store"),)


class Line(models.Model):
    draft = models.ForeignKey(Draft, models.CASCADE, related_name="lines")
    sku = models.SlugField()
    quantity = models.PositiveIntegerField()
