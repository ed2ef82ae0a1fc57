"""Reads what `smolder doctor --json` prints."""

import json


class Diagnosis:
    def __init__(self, text):
        self.text = text
        document = json.loads(text)
        self.sampler = document["sampler"]
        self.checks = {check["name"]: check for check in document["checks"]}

    def status(self, name):
        return self.checks[name]["status"]

    def says(self, name, status, words=""):
        return self.status(name) == status and words in self.checks[name]["summary"]

    def commands(self, name):
        return [fix["command"] for fix in self.checks[name]["fixes"] if fix["command"]]

    def command(self, name, word):
        """The check's one fix that has the word."""
        [command] = [command for command in self.commands(name) if word in command]
        return command

    def __repr__(self):
        return self.text
