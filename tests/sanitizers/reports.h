#pragma once

/* Where sanitized programs leave their reports, inside a jail and out. */
#define REPORTS_PATH "/run/sanitizer-reports"
