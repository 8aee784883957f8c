"""The dashboard's charts, as a browser has them."""


def chart_of(name):
    return f"Chart.getChart(document.querySelector('#chart-{name} canvas'))"


def lines_of(browser, name):
    return browser.evaluate(f"{chart_of(name)}.data.datasets.map(line => line.label)")
