"""A scripted rater, who reads a survey's pages as a browser gets them."""

import html
import re

import httpx2 as httpx

TASTE = {"ΑΛΗΘΙΝΗ": 5, "ΠΡΩΤΗ": 3, "ΔΕΥΤΕΡΗ": 1}


class Rater:
    def __init__(self, url, attentive=True, **consent):
        self.url, self.attentive = url, attentive
        self.http = httpx.Client(follow_redirects=True)
        self.consent = {"token": self._hidden(self.http.get(url).text, "token")} | consent
        self.seen = self.http.post(url, data=self.consent).text

    @property
    def replies(self):
        return [
            html.unescape(text) for text in re.findall(r'class="said offered"[^>]*>(.*?)</p>', self.seen, re.DOTALL)
        ]

    def form(self):
        """What it would send: high scores for the true replies, and what a check asks for."""
        scores = [TASTE.get(text.split()[0], 2) for text in self.replies]
        for i, text in enumerate(self.replies):
            if text.startswith("To show"):
                asked = int((re.findall(r"\d", text) or [9])[0])
                scores[i] = asked if self.attentive else 0 if asked == 9 else asked % 5 + 1
        best = str(scores.index(max(scores)) + 1)
        names = re.findall(r'type="radio" name="([^"]+)"', self.seen)
        answers = {name: best if name.startswith("best") else scores[int(name[5]) - 1] for name in names}
        return {"page": self._hidden(self.seen, "page"), **answers}

    def send(self, form):
        response = self.http.post(self.url, data=form)
        self.seen = response.text
        return response.status_code

    def finish(self, **more):
        while self.replies:
            assert self.send(self.form() | more) == 200

    @staticmethod
    def _hidden(page, name):
        return re.search(rf'name="{name}" value="(\w+)"', page)[1]
