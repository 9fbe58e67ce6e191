def test_the_gallery_lists_two_apps_and_four_tutorials_on_loopback(app, server):
    app.page.goto("/")
    for name in (
        "App Binning",
        "App Forecasting",
        "Physicians",
        "Drift",
        "Your Model",
        "Motorcycle",
    ):
        app.see(name)
    assert app.page.locator("a[href*='file=']").count() == 6
    assert ("socket.bind", "127.0.0.1") in server.addresses()


def test_a_browser_without_the_token_gets_the_login_page(browser, server):
    stranger = browser.new_context()
    assert "/auth/login" in stranger.request.get(f"{server.url}/?file=app_binning.py").url
    stranger.close()
