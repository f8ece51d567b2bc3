"""Figure sizes, panels, legends, axes and style, independent of what is plotted."""
