import os

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "picket.django",
    "orders",
]

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": "shop",
        "USER": os.environ.get("PGUSER", "webapp"),
        "PICKET": {
            "TARGET": "shop",
            "MARK": None if os.environ.get("AGENT") else "connection",
            "MARKED": ["webapp"],
            "EXEMPT": ["migrator"],
        },
    }
}

TEST_RUNNER = "picket.django.testing.Runner"

MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
ROOT_URLCONF = "shop.urls"
SECRET_KEY = "for this example only"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
