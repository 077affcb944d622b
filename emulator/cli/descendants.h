/* Ending all that a program has started, even what has left its process group or its session. */
#pragma once

/* From now on, orphans become this process's children. Call it before the program starts. */
void descendants_adopt(void);
/* Kills them and waits for them. It spares emulators. */
void descendants_end(void);
