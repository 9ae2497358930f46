"""Finds which COSMIC signatures a catalogue of mutation counts holds, and in which tumours.

python examples/cosmic_signatures.py pcawg_breast_sbs.csv COSMIC_v3.4_SBS_GRCh37.txt out

The two files list the mutation types in different orders, and are joined by label.
"""

import sys

import unicone

catalogue, signatures, folder = sys.argv[1:]
result = unicone.unmix(catalogue, library=signatures)
result.save(folder)

exposures, presence = result.abundances.to_pandas(), result.presence.to_pandas()
table = exposures.sum(axis=1).round().to_frame("mutations").assign(tumours=(presence >= 0.9).sum(axis=1))
print(result.trust.sentence)
print(table.nlargest(8, "mutations").to_string())
