"""The participant level, without Nipype: from one person's images to their connectomes in OUTPUT.

The modules are listed in the order in which they act.

``cohort``, ``plan``, ``choice``
    Work out what will be done. They read, and change nothing.
``records``
    Judges which of the results in OUTPUT still hold.
``claims``
    Reserves OUTPUT for one set of settings and atlases.
``process``
    Takes one participant through the rest.
``stages``, ``extraction``, ``dense``
    Parcellate, censor, denoise and connect.
``derivatives``, ``quality``, ``names``
    Write the new files in the work folder, under the names that they will have.
``publish``
    Puts them into OUTPUT, and removes what is outdated. Nothing else changes a result.
``embedded``
    Begins and ends the work in a lab's Nipype workflow.
``redraw``
    Draws the reports again.
"""
