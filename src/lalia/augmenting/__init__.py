"""More dialogues from those at hand: typing noise, paraphrases, and new ones from a teacher."""
