"""Gives the API page the docstring of `unmix`, whose parameters are filled in when it is imported."""

import griffe

import unicone


class Assembled(griffe.Extension):
    def on_function_instance(self, *, func, **_):
        if func.path == "unicone.pipeline.run.unmix":
            func.docstring.value = unicone.unmix.__doc__
