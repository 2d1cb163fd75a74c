"""Adds the dashboard to Django's admin site, at outbox/dashboard/."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpResponse
from django.urls import path, reverse
from django.views.decorators.csrf import csrf_exempt

from outbox.errors import SettingsError
from relay.django import conf
from relay.django.models import Dashboard


@admin.register(Dashboard)
class DashboardAdmin(admin.ModelAdmin):  # type: ignore[misc]
    """Serves the dashboard inside the admin, to users with permission to view it.

    To add the dashboard to another AdminSite, register the model `Dashboard` there with this class.
    """

    def get_urls(self) -> list[Any]:
        # The dashboard checks a CSRF token of its own, and the origin, on every POST.
        @csrf_exempt  # type: ignore[untyped-decorator]
        def view(request: Any, page: str = "") -> Any:
            return self._show(request, page)

        signed_in = transaction.non_atomic_requests(conf.alias())(self.admin_site.admin_view(view))
        return [
            path("", signed_in, name="outbox_dashboard_changelist"),
            path("<path:page>", signed_in),
        ]

    def has_add_permission(self, request: Any) -> bool:
        return False

    def _show(self, request: Any, page: str) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            from relay.django import dashboard  # imported late, since it loads Starlette
        except SettingsError as missing_extra:
            return HttpResponse(str(missing_extra), "text/plain", status=501)
        index = reverse("admin:index", current_app=self.admin_site.name)
        name, may_act = request.user.get_username(), self.has_change_permission(request)
        may_approve = request.user.has_perm(f"{self.opts.app_label}.approve_dashboard")
        user = dashboard.AdminUser(str(name), may_act, index, may_approve)
        return dashboard.respond(request, page, user)
