"""The application, without Nipype: plan a job, process a participant, run the group's stages, publish."""
