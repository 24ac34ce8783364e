"""What a change to some files bears on."""
