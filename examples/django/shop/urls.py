from django.urls import path
from orders import views

urlpatterns = [path("drafts/<slug:store>", views.create_draft)]
