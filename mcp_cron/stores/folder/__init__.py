"""The default store: a folder that the processes of one machine share."""
