from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_POST

from .models import Draft


@login_required
@require_POST
def create_draft(request: HttpRequest, store: str) -> JsonResponse:
    """People write as they always did. This view knows nothing of Picket."""
    draft = Draft.objects.create(store=store, author=request.user)
    return JsonResponse({"id": draft.id})
