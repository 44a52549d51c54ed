"""Running a student's file from the top, inside a worker, to see what each name comes to hold."""
