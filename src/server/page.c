#include "server/page.h"

#include "web/page_files.h"

static const struct {
    const char *path;
    struct page_asset asset;
} files[] = {
    {"/", {"text/html; charset=utf-8", {page_html, sizeof(page_html) - 1}}},
    {"/page.js", {"text/javascript; charset=utf-8", {page_script, sizeof(page_script) - 1}}},
    {"/page.css", {"text/css; charset=utf-8", {page_style, sizeof(page_style) - 1}}},
    {"/icon.svg", {"image/svg+xml", {page_icon, sizeof(page_icon) - 1}}},
};

bool page_find(const char *path, struct page_asset *asset)
{
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (strcmp(path, files[i].path) == 0) {
            *asset = files[i].asset;
            return true;
        }
    }
    return false;
}
