name: open-second-brain
description: One memory for all of your coding agents, kept as Markdown in your own vault
