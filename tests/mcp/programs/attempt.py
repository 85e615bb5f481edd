def attempt(tool, *arguments, **keywords):
    try:
        return tool(*arguments, **keywords)
    except ToolError as error:
        return error


