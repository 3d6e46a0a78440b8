"""From preprocessed fMRI to connectivity-based prediction of behaviour, and a test of its fairness.

`fairconn.models` predicts and audits, on arrays and tables. `fairconn.pipelines` has the Nipype workflows, and
`fairconn.connectome` the numerics of denoising. The command is ``fairconn --help``.
"""

__version__ = "0.2.0.dev1"
