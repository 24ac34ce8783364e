"""The wiki: pages that people and curators write, with their sources, links and entities."""
